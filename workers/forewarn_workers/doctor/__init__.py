"""What `forewarn doctor` looks at. It only reads."""
