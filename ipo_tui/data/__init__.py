"""Images, class names, splits and shots, without torch."""
