"""What only TiDB has: IMPORT INTO, its statistics, and BR."""
