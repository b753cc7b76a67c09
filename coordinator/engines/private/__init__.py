"""The default target: a MariaDB that lives in the attempt root."""
