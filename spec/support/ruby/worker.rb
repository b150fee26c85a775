# Behind `startSidekiq`: Sidekiq's own command line, logging JSON and saying when it is ready.
require "sidekiq/cli"
require_relative "prelude"

cli = Sidekiq::CLI.instance
cli.parse

Sidekiq.configure_server do |config|
  config.logger.formatter = Sidekiq::Logger::Formatters::JSON.new
  config.on(:startup) { config.logger.info("ready") }

  if ENV["POLL_EVERY"]
    require "sidekiq/scheduled"
    settings = config.respond_to?(:[]=) ? config : config.options
    settings[:poll_interval_average] = Float(ENV["POLL_EVERY"])
    Sidekiq::Scheduled::Poller.prepend(Module.new { def initial_wait; end })
  end
end

cli.run
