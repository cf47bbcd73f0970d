"""The paper and the star-type tutorial, reproduced."""
