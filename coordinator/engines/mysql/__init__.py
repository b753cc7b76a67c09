"""MySQL and MariaDB. TiDB's engine builds on what it has in common with them."""
