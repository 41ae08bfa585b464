"""Cases, lessons, trials and evolution: how a specialist's skills change."""
