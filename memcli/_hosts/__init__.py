"""What the adapters' writes mean. These rules import no host, so CI tests them."""
