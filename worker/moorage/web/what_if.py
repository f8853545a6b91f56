"""Routes for what-if questions."""

from fastapi import APIRouter

router = APIRouter()
