"""Routes for Nova."""

from fastapi import APIRouter

router = APIRouter()
