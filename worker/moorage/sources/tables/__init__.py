"""Tables as spreadsheets and command-line tools write them."""
