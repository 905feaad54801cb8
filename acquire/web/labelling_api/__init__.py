"""Serves all that the labelling page calls."""

from fastapi import APIRouter

from acquire.web.labelling_api import content, queue, settings

router = APIRouter(prefix="/campaigns/{id}", include_in_schema=False)
for _module in (content, queue, settings):
    router.include_router(_module.router)
