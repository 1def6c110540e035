"""What a person needs to judge a revision: recent labelled records, and the revisions that wait."""
