"""Teaches one small DTN, the student, to give the answers of a larger model, the teacher."""
