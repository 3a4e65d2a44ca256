"""What a report ends with: the flow of rows, the patients, references and the checklist."""
