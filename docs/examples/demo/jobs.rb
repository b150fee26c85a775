# The Ruby jobs. In a Rails app, the file that `ts-sidekiq ruby` prints would be an initializer.
require ENV.fetch("TS_SIDEKIQ_RUBY_FILE")

TsSidekiq.job("SendReceipt", queue: "node")

module Billing
  class ChargeJob
    include Sidekiq::Worker
    sidekiq_options queue: "billing"

    def perform(order_id, cents)
      logger.info("charged #{cents} cents for order #{order_id}, with Sidekiq #{Sidekiq::VERSION}")
      SendReceipt.perform_async(order_id, "R-#{order_id % 10_000}")
    end
  end
end
