"""What all widgets share: their base class, pictures and scripts."""
