"""The servers that speak MySQL's protocol: MySQL, MariaDB and TiDB."""
