"""What the console and the HTML report share: the stylesheet, charts and safe templating."""
