"""Long work that a person starts without waiting for it: learning, training, evolution, trials and memory's upkeep."""
