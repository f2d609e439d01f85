"""What every role stands on: connections, streams, requests and logs."""
