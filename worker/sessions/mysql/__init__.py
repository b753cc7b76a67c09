"""The plain and the tuned transport for MySQL's protocol."""
