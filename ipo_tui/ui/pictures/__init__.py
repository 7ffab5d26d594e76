"""Images on the screen: in real pixels where the terminal has graphics, and in half blocks elsewhere."""
