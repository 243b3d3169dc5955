"""The learned summariser's features, networks and rule-based penalties."""
