"""Where bytes come from and go to: files, descriptors and streams. Nothing here knows of key."""
