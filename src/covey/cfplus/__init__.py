"""CF+ clustering (Ryu and Jung 2020): summarise, link, group, label."""
