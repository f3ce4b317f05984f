"""What every page and figure shares: HTML, mathematics and style."""
