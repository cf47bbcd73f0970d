"""Files and archives, read in pieces as stars in standard units."""
