"""Routes for capacity."""

from fastapi import APIRouter

router = APIRouter()
