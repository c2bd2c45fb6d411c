"""The image signaling game of Bernard and Mickus (2023)."""
