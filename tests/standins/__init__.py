"""Stand-ins for TiDB, PD and TiUP. They follow the documentation, and prove nothing about TiDB."""
