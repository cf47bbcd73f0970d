"""A result as one CSV, ECSV, FITS or VOTable file, or as a HATS catalogue."""
