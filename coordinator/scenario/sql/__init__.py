"""The grammar of the SQL that a scenario may hold."""
