"""What a report says where it has left the user's data out."""

LEFT_OUT = (
    "Quotes from your data are left out. To include them, tick “Quote data” in the window, "
    "or give --quote-data (quote_data=True in Python)."
)
