# Behind `renderPages` and `postForm`: visits Sidekiq::Web through Rack, with no socket.
require "rack"
require "rack/mock"
require "sidekiq/web"

class Browser
  def initialize
    @session = {}
  end

  def get(path)
    visit(Rack::MockRequest.env_for(path))
  end

  # Up to 8.0 Sidekiq wants a token that it gave out in this session; 8.1 reads Sec-Fetch-Site.
  def post(path, params)
    earlier = Rack::MockRequest.env_for("/stats")
    visit(earlier)
    params = params.merge("authenticity_token" => earlier[:csrf_token].to_s)
    headers = {"HTTP_SEC_FETCH_SITE" => "same-origin", "HTTP_REFERER" => "http://example.org#{path}"}
    visit(Rack::MockRequest.env_for(path, {method: "POST", params: params}.merge(headers)))
  end

  private

  def visit(env)
    env.merge!("rack.session" => @session, "HTTP_ACCEPT_LANGUAGE" => "en")
    response = Rack::MockResponse.new(*Sidekiq::Web.call(env))
    {status: response.status, body: text(response.body), location: response.location}.compact
  rescue => error
    {status: 500, body: text(error.full_message(highlight: false))}
  end

  def text(bytes)
    bytes.dup.force_encoding(Encoding::UTF_8).scrub
  end
end
