"""How to reach a server and run SQL on it, whatever its kind."""
