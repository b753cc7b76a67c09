"""Does the work under leases. Decides nothing global."""
