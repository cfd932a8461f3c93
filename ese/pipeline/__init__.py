"""One file, chunk by chunk: read → pack → estimate → lease → pad → seal → tag → write, and back."""
