"""What runs on a worker: arrays in, arrays out. Nothing here knows of files, plans or Ray."""
