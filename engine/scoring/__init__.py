"""What a predict pipeline does: finds the rows to score, delivers them, and has them judged later."""
