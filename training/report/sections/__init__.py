"""The facts and figures of each section of the report. The templates word them."""
