"""Model builders and the engines that run them."""
