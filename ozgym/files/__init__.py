"""Users' files: tables, maps and code coming in, and CSV going out."""
