"""An alignment that grows: its rows and links in immutable segments, which later runs share."""
