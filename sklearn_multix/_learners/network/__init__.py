"""Training a torch network. Only this part imports skorch."""
