"""CFPlus for rows that fill many dimensions, where a CF+ tree's means drift to the middle."""
