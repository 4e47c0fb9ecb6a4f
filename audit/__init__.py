"""The truth audit, which judges deskglove's replies by what gallery apps really saw."""
