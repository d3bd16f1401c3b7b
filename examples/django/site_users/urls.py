from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from .imports import save_invite


@csrf_exempt
def invites(request: HttpRequest) -> HttpResponse:
    status, headers, body = save_invite.respond(request.body, request.headers.get("Waybill-Signature"))
    return HttpResponse(body, status=status, headers=headers)


urlpatterns = [path("imports/invites", invites)]
