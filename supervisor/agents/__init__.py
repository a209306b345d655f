"""What is known of agent programs: profiles, screens, health, hooks and reports."""
