"""Each kind of scenario: how its data are drawn, and how its models are fitted and scored."""
