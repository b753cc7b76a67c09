"""What all servers under test share: addresses, ownership, limits, and where objects lie."""
