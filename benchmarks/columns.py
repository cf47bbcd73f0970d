"""The Gaia columns of every input."""

# The bounds of GSP-Phot's values, for samples that come without: typical half-widths.
HALF_WIDTHS = {"teff": 31, "logg": 0.03, "mh": 0.12, "ag": 0.02}
COLUMNS = [
    *("source_id", "ra", "dec", "parallax", "parallax_error", "ruwe"),
    *("phot_g_mean_mag", "bp_rp", "phot_bp_rp_excess_factor"),
    *("pmra", "pmra_error", "pmdec", "pmdec_error", "classprob_dsc_combmod_star"),
    *(
        f"{name}_gspphot{end}"
        for name in HALF_WIDTHS
        for end in ("", "_lower", "_upper")
    ),
]
