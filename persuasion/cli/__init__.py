"""Each command has one thin module here."""
