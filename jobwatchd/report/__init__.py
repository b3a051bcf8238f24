"""`report`: figures and advice from a period's jobs, and the page that shows them."""
