"""Why a decision went as it did, why not otherwise, and what would make a refusal fit."""
