"""SNN for rows that fill many dimensions, or come without dense coordinates."""
