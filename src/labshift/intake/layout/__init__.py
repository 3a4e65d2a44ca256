"""Where the table lies in a file, and how its rows and columns are arranged."""
