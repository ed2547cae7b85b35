"""Files and the spelling of what is in them."""
