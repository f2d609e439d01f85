"""What a release needs: its surface, its stored formats, its pins and its picture."""
